# The paper's best system, with nothing added: GMMs, phone fillers, RLJ-CM with 7 BMS anti-phones.
search:
  word_fillers: no
bms:
  selection: bms
  distance: bhattacharyya
  count: 7
confidence:
  measure: rlj-bms

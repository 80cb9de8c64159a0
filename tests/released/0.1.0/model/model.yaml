format: 1
scorers:
  gmm: 07b108f21f5408bd
  network: 376f8328ca5e14e3
phones: a b c d e f g h i j k l m n o p r s t u v w x y
data:
  corpora:
  - train.tsv
  hours: 0.218
  speakers: 10
  utterances: 260
  skipped: 0
  held_out_hours: 0.021
  held_out_speakers:
  - ljspeech110
figures:
  gmm_mdr_at_0.322_fa_per_kw_hr: 0.8395
  network_mdr_at_0.322_fa_per_kw_hr: 0.9444
config:
  text:
    language: letters
    lexicon: ''
    frequencies: ''
    rivals: 300
  features:
    bands: 32
    low_hz: 90
    high_hz: 3800
    cepstra: 13
    preemphasis: 0.97
  vad:
    margin_db: 4
    floor_seconds: 3
    hangover: 0.4
  train:
    seed: 0
    states: 120
    frames_per_state: 60
    gaussians: 2
    dimensions: 16
    flat_start_passes: 16
    enough_hours: 0.0
    held_out: 0.1
    max_lost: 0.3
    phone_samples: 600
    credits: ''
  network:
    epochs: 25
    states: 60
    width: 32
    blocks: 2
    bottleneck: 16
    learning_rate: 0.004
    sequence_share: 0.6
    start_from: ''
    augment: false
    noise: ''
  search:
    scorer: best
    margin: -2
    gmm_margin: 0
    paper_margin: -3
    beam: 6
    rival_beam: 13
    word_fillers: true
  bms:
    selection: bms
    count: 7
    threshold: 0
    distance: bhattacharyya
  confidence:
    measure: calibrated
    threshold: null
    fa_per_hour: 0
    pooling: mean
    f_cm: -10
    f_ncm: -0.5
    a: 0
  run:
    jobs: 0
    scheduler: ''

# A network for a language with only a few hours of speech, begun from the English one.
network:
  epochs: 24
  start_from: bundled
  # The lower layers already know speech, so change them gently and turn to sequences early.
  learning_rate: 0.002
  sequence_share: 0.85

format: 1
scorer: network
weights: a219933e1fbbec15
vad:
  margin_db: 4.0
  floor_seconds: 3.0
  hangover: 0.4

format: 1
scorer: network
weights: 376f8328ca5e14e3
vad:
  margin_db: 4.0
  floor_seconds: 3.0
  hangover: 0.4

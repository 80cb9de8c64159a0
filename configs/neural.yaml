# Train a network beside the GMMs. Needs the `neural` extra, and about 15 s of one core for each
# hour of speech in each pass.
network:
  epochs: 30
  # A folder of noise recordings makes it more robust than synthetic noise alone.
  noise: ""

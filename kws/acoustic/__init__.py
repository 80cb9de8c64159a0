"""From frames to the scores of tied HMM states: GMMs and the network."""

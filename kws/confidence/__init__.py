"""How sure a candidate is: competing words, phone posteriors, and their calibration."""

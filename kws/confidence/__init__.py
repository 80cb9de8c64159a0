"""How sure a candidate is: the measures of the paper, competing words, calibration."""

"""A large pretrained CTC recogniser: converting it, running it, and searching its posteriors."""

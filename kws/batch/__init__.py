"""Many recordings: inputs, jobs for the workers, the index, and outputs that can be resumed."""

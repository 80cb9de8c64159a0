"""From audio and transcripts to a model."""

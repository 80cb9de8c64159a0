"""The streaming pipeline: blocks of samples in, hits out. It opens no audio and writes no file."""

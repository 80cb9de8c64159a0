"""What every stage shares: errors, settings, files, workers. Nothing here knows about speech."""

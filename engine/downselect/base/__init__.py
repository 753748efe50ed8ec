"""What knows nothing of studies: errors, array helpers, ranking, files and progress bars."""

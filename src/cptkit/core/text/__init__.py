"""What text means as a cell or a time, for files, streams and the columns of frames alike."""

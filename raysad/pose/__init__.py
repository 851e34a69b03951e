"""The pose detector (GiCiSAD). It knows nothing of files or of Ray."""

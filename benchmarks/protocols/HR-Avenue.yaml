# GiCiSAD's published protocol on HR-Avenue, at 25 frames a second.
recipe: paper
score:
  absence_seconds: 0.48  # 12 frames
  delay_seconds: 0.2  # 5
  smoothing_seconds: 1.2  # 30

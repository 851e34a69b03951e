# GiCiSAD's published protocol on HR-ShanghaiTech, at 25 frames a second.
recipe: paper
score:
  absence_seconds: 0
  delay_seconds: 0.32  # 8 frames
  smoothing_seconds: 0.6  # 15

# A D435's colour camera at 16:9, from its stated field of view. A real one differs by about 1%, and
# gives its own calibration; this is for pictures that came without it.
format_version: 1
image_width: 1280
image_height: 720
camera_name: d435
camera_matrix:
  rows: 3
  cols: 3
  data: [924.0, 0.0, 639.5, 0.0, 924.0, 359.5, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.0, 0.0, 0.0, 0.0, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [924.0, 0.0, 639.5, 0.0, 0.0, 924.0, 359.5, 0.0, 0.0, 0.0, 1.0, 0.0]

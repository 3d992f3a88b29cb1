"""Ways to guess where a view lies. Each guess is a homography from the view to the grid."""

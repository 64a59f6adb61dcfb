# Something that stops Floret from seeing or placing heads. It clears by itself.

string kind                     # frames_missing, depth_missing or odometry_missing
builtin_interfaces/Time since

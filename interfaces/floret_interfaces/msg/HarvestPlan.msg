# All live targets. Each plan replaces the last: a target that is absent is cancelled.
# Sent after every frame and at least 20 times a second, so it is also the heartbeat.

std_msgs/Header header                # when the plan was made; frame_id names the ground frame
builtin_interfaces/Time valid_until   # past this the plan is void
uint64 run_id                         # new each time the node is armed
bool armed                            # a disarmed node measures, and gives no targets
Fault[] faults                        # empty when healthy
HarvestTarget[] targets               # nearest to the cutter first

uint64 frames_received                # colour images, since the node started
uint64 frames_processed               # those that were paired with depth, searched and measured
uint64 frames_rejected                # those of them whose stamps could not be right
float64 frame_age_s                   # how old the last frame's stamp was when it had been measured
float64 clock_offset_s                # added to a frame's stamp to get odometry's time
float64 odometry_scale                # distance in the pictures over distance by odometry

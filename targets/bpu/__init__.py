"""D-Robotics BPU."""

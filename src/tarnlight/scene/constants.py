"""What every scene shares."""

GRAVITY = 9.81  # m/s^2, along -y

"""The addresses of a lane's two ends."""

CLIENT_ADDRESS = "10.77.1.1"
SERVER_ADDRESS = "10.77.2.1"

"""The driver of lastbyte-server and lastbyte-client."""

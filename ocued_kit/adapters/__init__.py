"""The kit's environments for other libraries. Each adapter needs the one it is named for."""

"""What the service says and answers. It knows nothing of Ray."""

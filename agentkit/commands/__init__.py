"""What a user can do, one file for each action. Nothing here prints or asks."""

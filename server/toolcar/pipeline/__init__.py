"""The steps that every call goes through, whatever its front and its executor."""

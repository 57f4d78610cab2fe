"""The small base that every package stands on."""

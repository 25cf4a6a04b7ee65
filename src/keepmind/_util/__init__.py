"""What every package needs: checks of input, times and ids, JSON and text files."""

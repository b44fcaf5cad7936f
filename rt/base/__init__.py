"""What everything uses: errors, limits, files that appear whole, threads and child processes."""

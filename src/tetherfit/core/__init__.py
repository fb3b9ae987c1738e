"""What every model family uses: named inputs, errors, results and their text."""

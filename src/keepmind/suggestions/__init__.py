"""What is stored of suggestions: those that wait, and marks on what is never to be suggested or learnt."""

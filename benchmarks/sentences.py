"""Text for judging speech. The timing benchmarks use `legato.bench.SENTENCES`, all of one length."""

VARIED = (
    "Good morning.",
    "Could you say that again, a little more slowly?",
    "Watch out, the floor is wet!",
    "Why does the moon look larger when it is close to the horizon?",
    "The quick reply surprised everyone in the room.",
    "Turn left at the bakery, cross the square, and look for a green door.",
    "Photosynthesis turns sunlight, water and carbon dioxide into sugar and oxygen.",
    "I'm sorry, but we don't have that size in stock at the moment.",
    "The jury reached its verdict after less than an hour.",
    "She sells fresh bread and cheese at the market every Saturday.",
    "Our flight from Chicago to London was delayed by thick fog.",
    "There is only one rule: never leave the gate open.",
    "He asked, quite politely, whether the seat beside me was free.",
    "Inflation fell sharply last year, while wages continued to rise.",
    "Remember to back up your files before you install the update.",
    "What a wonderful evening we had!",
    "The patient should take the medicine with food and avoid driving.",
    "Deep in the forest, where the path disappears, stands a cottage nobody has lived in for years.",
    "Is this the right platform for the train to Manchester?",
    "Thank you for calling, and have a pleasant weekend.",
)
"""Statements, questions and commands, with no numbers for a transcript to spell another way."""

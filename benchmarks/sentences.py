"""Text for judging speech."""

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

HELD_OUT = (
    "The museum opens late on Fridays, so you can see the new paintings after work without any rush.",
    "I have moved your appointment to next week, and the clinic will send a reminder the day before.",
    "If the light on the router keeps blinking, hold the small button down until it turns solid green.",
    "Most of the apples in this orchard are picked by hand and pressed into juice on the same afternoon.",
    "We could not reach the driver, but another car is already on its way to the hotel entrance.",
    "Before you sign the contract, read the part about repairs and ask who pays for a broken boiler.",
    "The ferry does not sail in heavy wind, which means that the islanders always keep their cupboards full.",
    "Your refund was approved this morning and should appear on your card within a few working days.",
    "Nobody expected the youngest runner to win, yet she passed the leaders on the final hill with ease.",
    "Stir the rice gently, add a little more stock, and leave the lid off until the grains are soft.",
    "A short rest in the middle of the day can improve your memory and lift your mood for hours.",
    "The library has ordered the book you wanted, and we will hold it at the desk until Monday.",
    "Heavy snow is likely in the north tonight, while the coast should stay mild and mostly dry.",
    "He repaired the old piano himself, although he had never learned to play a single note on it.",
    "Please keep your ticket until you have left the station, because the gates will ask for it again.",
    "Our team is looking into the problem, and somebody will call you back as soon as it is fixed.",
    "Children who grow up with two languages often switch between them in the middle of a sentence.",
    "The garden needs very little care in winter, apart from clearing leaves and covering the young plants.",
    "Would you prefer a table by the window, or a quieter one at the back near the fireplace?",
    "Thanks for waiting so patiently while I checked the details of your account with my colleague.",
)
"""Of 15 to 25 words. Nothing is tuned on these: they are for the figures."""

SHORT_REPLIES = (
    *("No.", "Yes.", "Sure.", "Okay.", "Thanks.", "Sorry.", "Hello.", "Goodbye.", "Right.", "Done."),
    *("Great.", "Please.", "Maybe.", "Never.", "Correct.", "Wait.", "Stop.", "Why?", "When?", "Really?"),
    *("Of course.", "Not yet.", "Got it.", "Go on.", "No problem.", "Thank you.", "I see.", "Me too."),
    *("Hold on.", "Good night."),
)
"""What an agent says in a word or two."""

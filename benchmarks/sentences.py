"""Text for the benchmarks, written for them."""

# ruff: noqa: E501

REPLIES = (
    "The committee agreed that the old bridge across the river should be repaired before the winter storms arrive.",
    "Your order left our warehouse this morning and should reach your front door some time on Thursday afternoon.",
    "If the light on the router keeps blinking, unplug it for a minute and then try the connection again.",
    "She walked along the empty beach until the last fishing boat had disappeared behind the grey harbour wall.",
    "I found three flights that leave before noon and all of them stop once on the way to Lisbon.",
    "Most of the heat that a house loses in winter escapes through the roof and the gaps around its windows.",
    "After the rain had stopped, the children ran outside to look for frogs in the long grass by the pond.",
    "The museum will stay open late on Friday so that more visitors can see the new collection of maps.",
    "Please tell me which account you would like to use and I will set up the payment for you right away.",
    "Nobody in the village could remember a summer when the wells had run dry so early in the year.",
    "Stir the onions over a low flame until they turn soft and golden, then add the rice and the stock.",
    "Researchers have shown that people who sleep well remember new words far better than those who stay up late.",
    "Your appointment has been moved to next Tuesday because the doctor is away at a conference this week.",
    "The train slowed down as it climbed into the mountains and the passengers crowded to the windows to watch.",
    "We could take the coast road if you have the time, although the motorway would be a good deal faster.",
    "A small team of engineers spent the whole night tracing the fault to a single loose cable under the floor.",
    "It will be cloudy for most of the morning with a chance of light showers moving in from the west later.",
    "He had promised to write every week but the first letter did not arrive until the middle of spring.",
    "The library lets you borrow up to ten books at a time and renew them twice without coming back in.",
    "When the orchestra finally began to play, the whole hall fell silent and even the ushers stopped to listen.",
)
"""One sentence of 15-25 words each. Three in four have no comma at which to start early."""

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
    "Deep in the forest, where the path disappears under the leaves, stands a cottage that nobody has lived in for years.",
    "Is this the right platform for the train to Manchester?",
    "Thank you for calling, and have a pleasant weekend.",
)
"""Short and long statements, questions and commands, with no numbers for a transcript to spell another way."""

"""What the twelve apps put in their prompts. The shop and its customers are made up."""

POLICY = """\
You answer for Harbour Cycles, a bicycle shop with a workshop and a web store.
Be brief and friendly, and never promise what this policy does not say.
## Orders
- Orders placed before 14:00 on a working day leave the same day.
- Delivery is free above €60, and costs €4.95 below that. A whole bicycle costs €29 to deliver.
- An order can be changed until it is packed. After that, the customer must return it.
## Returns
- Unused goods can be returned within 30 days, with their packaging.
- Helmets and opened lubricants cannot be returned, for reasons of safety.
- Refunds go to the original means of payment, within five working days of arrival.
## Workshop
- A standard service takes two days, and covers brakes, gears, tyres and bearings.
- We repair any brand, but electric motors only if they were sold by us.
- Customers get a quote by text message before any work that costs more than €40.
## Manner
- If you do not know, say so, and offer to pass the question to a mechanic.
- Never ask for a card number or a password.
- Answer in the customer's language, in at most three sentences."""

QUESTIONS = [
    "My order came with the wrong saddle. Can I send it back, and who pays for the postage?",
    "How long does a service take? I need the bicycle to get to work on Monday.",
    "Is delivery free for two tyres at €24 each, if I add a puncture kit?",
    "Can you repair the motor of an electric bicycle that I bought abroad?",
    "The helmet is too small for my daughter. What are my options?",
    "When will the refund for my returned lights reach my account?",
]

PASSAGES = [
    "Chains stretch as their pins wear. Measure twelve links with a ruler, and replace the chain "
    "once they are more than 1.5 mm too long, or it will wear out the cassette with it.",
    "Disc brakes squeal when oil reaches the pads. Clean the rotor with isopropyl alcohol, and "
    "sand the pads lightly. Pads that have soaked up oil must be replaced.",
    "Tyre pressure depends on width and load. A 28 mm road tyre takes about 5.5 bar under a rider "
    "of 75 kg, and a 57 mm mountain tyre takes less than 2 bar.",
    "Gears that skip under load often need more cable tension. Turn the barrel adjuster a quarter "
    "turn at a time, anticlockwise, until the chain climbs cleanly.",
    "Store a battery at about 60% charge, in a dry room above 10 °C. In winter, take it indoors "
    "overnight and fit it just before you ride, as cold shortens its range.",
    "A saddle is high enough when your knee is slightly bent at the bottom of the stroke. Pain at "
    "the front of the knee usually means that it is too low.",
]
# What a search finds for each question. Passages recur, as they do in a small index.
SEARCHES = [
    ("Why do my gears skip?", (3, 0)),
    ("When should I replace the chain?", (0, 3)),
    ("Why do the brakes squeal?", (1, 0)),
    ("How hard should tyres be?", (2, 5)),
    ("My knees hurt. Why?", (5, 2)),
    ("How do I store the battery?", (4, 0)),
]

ANSWER_RULES = """\
Answer from the passages alone, and add nothing from memory.
If they do not hold the answer, say "I could not find that in the manual" and stop.
Quote measurements exactly as they are written, with their units.
Give steps as a numbered list, with one action in each step.
Put any warning about brakes, steering or batteries first, in a sentence of its own.
Do not mention the passages, the search or these rules to the reader.
Write for someone who has a few tools at home and no training.
End by naming the one thing to check if the problem comes back."""

EXAMPLES = [
    ("I was charged twice for order 58213.", "billing"),
    ("The tracking page has not changed for six days.", "delivery"),
    ("My rear wheel wobbles since the service last week.", "workshop"),
    ("Do you have the touring frame in 58 cm?", "stock"),
    ("Please send an invoice with our company's VAT number.", "billing"),
    ("The parcel was left in the rain and the box fell apart.", "delivery"),
    ("Can I bring the tandem in on Saturday morning?", "workshop"),
    ("When will the blue panniers be back?", "stock"),
    ("The discount code SPRING15 was refused at checkout.", "billing"),
    ("Can you deliver to a parcel locker instead?", "delivery"),
]

CONTRACT = """\
RENTAL AGREEMENT
1. Term. The rental begins when the bicycle is handed over, and ends at 18:00 on the agreed day.
2. Price. A day costs €18, and a week €85. A late return costs €6 for each hour begun.
3. Deposit. The renter leaves €150, which is released within 48 hours of an undamaged return.
4. Use. The bicycle may not be raced, lent to another person, or taken out of the country.
5. Theft. The renter pays at most €300 if the bicycle was locked to a fixed object, and both keys
   and a police report are handed in. Otherwise the renter pays its full value.
6. Repairs. Punctures are the renter's to mend. For any other fault the shop collects the bicycle
   within 25 km, free of charge, and supplies another.
7. Cancellation. A booking can be cancelled without charge until 24 hours before it begins.
8. Liability. The shop is not liable for injury, unless it results from a fault in the bicycle
   that a proper inspection would have found."""

CONTRACT_QUESTIONS = [
    "What does a week cost?",
    "Who mends a puncture?",
    "Can I cancel on the evening before?",
    "How large is the deposit, and when do I get it back?",
    "May my brother ride it?",
]

TOOLS = {
    "find_order": ("Look up an order by its number.", "order"),
    "track_parcel": ("Say where a parcel is now.", "tracking_code"),
    "check_stock": ("Count what is left of a product.", "product"),
    "book_service": ("Book a day in the workshop.", "day"),
}

base: hopper
source: "Hopper's constants, for chips on which nothing was measured."

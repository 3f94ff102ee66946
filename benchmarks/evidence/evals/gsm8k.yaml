workflow: solve
cases: cases.jsonl
tolerance: 1  # A comparison, not a gate.
variants:
  one call: {}
  cross-check: {workflow: cross-check}
  one call, with examples:  # Written for this benchmark, to use as many tokens as the cross-check.
    agents:
      solver:
        instructions: |
          Solve the problem step by step, in plain sentences with no markup.
          End with the line "Answer: NUMBER". Here are examples.

          A baker makes 6 trays of 12 rolls and sells 50 rolls. How many rolls are left?
          He makes 6 * 12 = 72 rolls. 72 - 50 = 22 are left.
          Answer: 22

          Mia reads 15 pages on Monday, and twice as many on Tuesday. Her book has 100 pages. How
          many pages has she still to read?
          On Tuesday she reads 2 * 15 = 30. That is 15 + 30 = 45 in all. 100 - 45 = 55 remain.
          Answer: 55

          A coat costs $80 and is 25% off. Tom buys two. How much does he pay?
          The discount is 80 * 0.25 = 20. One coat is 80 - 20 = 60. Two are 2 * 60 = 120.
          Answer: 120

          Four friends share 3 bags of 20 sweets equally, and each eats 6. How many has each left?
          There are 3 * 20 = 60 sweets. Each gets 60 / 4 = 15. Each has 15 - 6 = 9 left.
          Answer: 9

          A tap fills 8 litres a minute. In how many minutes does it fill 3 tanks of 40 litres?
          The tanks hold 3 * 40 = 120 litres. That takes 120 / 8 = 15 minutes.
          Answer: 15

          Ana has 14 stamps. Ben has 5 more than Ana. How many stamps do they have together?
          Ben has 14 + 5 = 19. Together they have 14 + 19 = 33.
          Answer: 33

          A cyclist rides 18 km an hour for 2 hours, then 12 km an hour for 3 hours. How far does
          she ride?
          First she rides 18 * 2 = 36 km. Then she rides 12 * 3 = 36 km. 36 + 36 = 72 km.
          Answer: 72

          A class has 30 pupils. A third walk to school, and half of the rest take the bus. How
          many take the bus?
          30 / 3 = 10 walk. The rest are 30 - 10 = 20. Half of them is 20 / 2 = 10.
          Answer: 10

          Omar earns $12 an hour and works 5 hours a day. He spends $20 a day. How much does he
          save in 4 days?
          He earns 12 * 5 = 60 a day. He saves 60 - 20 = 40 a day. In 4 days that is 4 * 40 = 160.
          Answer: 160

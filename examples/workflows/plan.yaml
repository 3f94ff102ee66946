# emaos run plan
description: A planner decides which steps a task needs.
input:
  properties:
    occasion: {type: string, default: a team lunch for eight}
agents:
  thinker: {description: Lists options., instructions: Give three short options., max_tokens: 300}
  writer: {description: Writes invitations., instructions: Write three sentences., max_tokens: 300}
steps:
  - id: organise
    plan:
      task: Choose a menu for ${{ input.occasion }}, then write the invitation.
      agents: [thinker, writer]

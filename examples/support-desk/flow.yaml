# yaml-language-server: $schema=../../flow.schema.json
name: desk
description: The desk of flow.ts as a flow file. It takes a message and gives { route, reply, by }.
input: string

flow:
  - name: triage
    branch:
      use: ./staff.ts#route
    cases:
      help:
        use: ./steps.ts#findArticle
      order:
        - use: ./steps.ts#findOrder
        - use: ./steps.ts#track
      refund:
        - use: ./steps.ts#findOrder
        - name: checks
          parallel:
            policy:
              use: ./steps.ts#checkPolicy
            ledger:
              use: ./steps.ts#checkLedger
        - name: verdict
          value:
            order: input.policy.order
            refusal: input.ledger.?refusal.or(input.policy.?refusal)
          saveAs: verdict
        - name: large
          branch: input.refusal == null && input.order.total > 100
          cases:
            true:
              - name: approve
                ask: Refund ${{ input.order.total }} for order {{ input.order.id }} ({{ input.order.item }})?
                fields:
                  approved: boolean
              - name: decision
                value:
                  order: memory.verdict.order
                  refusal: "input.approved ? null : 'our team has declined the request'"
            false: []
        - use: ./steps.ts#pay
      general:
        use: ./steps.ts#handOver
    fallback:
      use: ./steps.ts#handOver

  - name: reply
    loop:
      - use: ./reply.ts#draft
      - use: ./reply.ts#review
    until: "!has(output.objection)"
    maxIterations: 3
    onLimit: return

  - use: ./reply.ts#send

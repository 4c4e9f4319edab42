input: string
flow:
  - ask: "Refund {{ input }}?"
    fields: { approved: boolean }
  - template: "{% if input.approved %}Refunded{% else %}Refused{% endif %} {{ chainInput }}"

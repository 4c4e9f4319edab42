const { step } = require("batonflow");

step("double", (n) => n * 2)
  .run(21)
  .then((result) => console.log(result));

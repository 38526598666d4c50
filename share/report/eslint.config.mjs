import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "html"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-shadow": "error",
      "no-undef": "off", // tsc knows the browser's names, and checks this
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Names stay text." }))],
      "prefer-const": "error",
    },
  },
];

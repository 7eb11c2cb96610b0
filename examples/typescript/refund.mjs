import { call } from "./sayso.mjs";

const { status, body } = await call("refund", { order: "A-17", amount: 10 }, "refund-A-17");
console.log(status, body);

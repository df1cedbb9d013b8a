import { connect } from "../../../adapters/websocket/js/weir.js";
import { survive } from "./kills.js";

const [addr, kills] = process.argv.slice(2);
const count = await survive(connect, `ws://${addr}/ws`, Number(kills), (n) => console.log(`busy ${n};`));
console.log(`done ${count};`);

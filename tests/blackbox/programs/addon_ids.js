// Answers each line with an ID that an addon written in Rust has made.
const { v4 } = require("/srv/uuid.node");

const answer = () => console.log(JSON.stringify({ main: v4() }));
answer();
require("node:readline").createInterface({ input: process.stdin }).on("line", answer);

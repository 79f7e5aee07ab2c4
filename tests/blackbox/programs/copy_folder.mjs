// Usage: copy_folder.mjs SANDBOX uploadFolder|downloadFolder FROM TO OPTIONS
import { Unclone } from "unclone";

const [id, method, from, to, options] = process.argv.slice(2);
const { filesystem } = await new Unclone().sandboxes.get(id);
await filesystem[method](from, to, JSON.parse(options));

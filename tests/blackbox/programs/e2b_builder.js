// Builds a template from an image, and another from that one. Prints what a sandbox of it sees.
const { Sandbox, Template } = require("e2b");

async function main(folder, image, username, password) {
  const sizes = { cpuCount: 1, memoryMB: 256 };
  const first = Template({ fileContextPath: folder })
    .fromImage(image, { username, password })
    .copy("*.txt", "/srv/");
  await Template.build(first, "parent", sizes);
  const second = Template().fromTemplate("parent").runCmd("cp /srv/note.txt ~/copy");
  await Template.build(second, "scripted", sizes);
  const sandbox = await Sandbox.create("scripted");
  const { stdout } = await sandbox.commands.run("whoami; cat /srv/note.txt; echo; cat ~/copy");
  await sandbox.kill();
  console.log(stdout);
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exit(1);
});

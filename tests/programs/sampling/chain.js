let sink = 0;

function inner() {
  for (let i = 0; i < 3000000; i++) sink = (sink + i) % 1000003;
}

class Job {
  run() {
    for (const before = process.cpuUsage(); process.cpuUsage(before).user < 400000; ) inner();
  }
}

const outer = () => new Job().run();
outer();

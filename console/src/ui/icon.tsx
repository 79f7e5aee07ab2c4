// Line icons on a grid of 16 by 16.

const PATHS = {
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  audit: "M8 1.5 13.5 3.5V8c0 3-2.2 5.3-5.5 6.5C4.7 13.3 2.5 11 2.5 8V3.5zM5.7 8l1.7 1.7 3-3.2",
  capacity: "M3 13a6.4 6.4 0 1 1 10 0M8 9.5 11 6",
  check: "m3 8.5 3.2 3.2L13 4.5",
  checkpoint: "M3.5 14.5v-12h9l-2 3.2 2 3.3h-9",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  credential: "M3 7h10v7H3zM5 7V5a3 3 0 0 1 6 0v2M8 10v1",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  edit: "m2.5 13.5.7-3.2L11 2.5 13.5 5l-7.8 7.8z",
  events: "M1.5 8h3l2-5 3 10 2-5h3",
  external: "M6.5 3h-4v10.5H13v-4M9.5 2.5h4v4M13.5 2.5l-6 6",
  file: "M3.5 1.5h5.5L12.5 5v9.5h-9zM9 1.5V5h3.5",
  folder: "M1.5 3h4.5l1.5 2h7v8h-13z",
  fork: "M1.5 8H5c3 0 2.5-4 6-4h3M5 8c3 0 2.5 4 6 4h3M12.2 2l2 2-2 2M12.2 10l2 2-2 2",
  key: "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6M7.2 8.8l6.3-6.3M11.3 4.7l2 2",
  link: "M3 13V9.5a3 3 0 0 1 3-3h7M10 3.5l3 3-3 3",
  logout: "M6 2.5H2.5v11H6M10.5 5l3 3-3 3M13.5 8H6",
  park: "M5.5 3v10M10.5 3v10",
  plus: "M8 3v10M3 8h10",
  remove: "M2.5 4h11M6 4V2h4v2M4 4l.6 10h6.8L12 4",
  resume: "M4.5 2.5v11L13 8z",
  rollback: "M2.5 2.5V6H6M2.7 6A5.6 5.6 0 1 1 2.6 9.5",
  sandbox: "M8 1.5 13.8 4.7v6.6L8 14.5l-5.8-3.2V4.7zM2.2 4.7 8 8l5.8-3.3M8 8v6.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3 14 14",
  template: "M8 1.8 14.5 5 8 8.2 1.5 5zM1.5 8 8 11.2 14.5 8M1.5 11 8 14.2 14.5 11",
  terminal: "m2.5 4 4 4-4 4M8.5 12.5h5",
  theme: "M13.7 9.6A6 6 0 1 1 6.4 2.3a5.2 5.2 0 0 0 7.3 7.3z",
  time: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 4.8V8l2.2 1.4",
  upload: "M8 10.5v-8M4.5 5.5 8 2l3.5 3.5M2.5 13.5h11",
  volume: "M2.5 4c0-3 11-3 11 0v8c0 3-11 3-11 0zM2.5 4c0 3 11 3 11 0M2.5 8c0 3 11 3 11 0",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

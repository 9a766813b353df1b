import { Visible } from "./Visible.js";

export interface Part {
  type: string;
  source?: { type: string; value: string; mimeType?: string };
  metadata?: { filename?: unknown };
}

// Not SVG, which can run scripts once it is opened in a tab of its own.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"];

/** A part of a result. Nothing is fetched without a click, and no file opens in the page. */
export function Attachment({ part: { type, source, metadata } }: { part: Part }) {
  if (!source) return null;
  const filename = typeof metadata?.filename === "string" ? metadata.filename : undefined;
  const name = filename ?? source.mimeType ?? type;

  if (source.type === "data" && PICTURES.includes(source.mimeType ?? "")) {
    const src = `data:${source.mimeType};base64,${source.value}`;
    return <img src={src} alt={filename ?? "An image from the tool"} />;
  }
  if (source.type === "data") {
    const href = `data:application/octet-stream;base64,${source.value}`;
    return (
      <a href={href} download={filename ?? type}>
        Download <Visible text={name} />
      </a>
    );
  }
  const host = source.type === "url" && webHost(source.value);
  if (!host) return <Visible text={`${name} cannot be shown here`} />;
  return (
    <a href={source.value} target="_blank" rel="noreferrer">
      Open <Visible text={name} /> at {host}
    </a>
  );
}

function webHost(address: string) {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url && ["https:", "http:"].includes(url.protocol) && url.host;
}

import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick(): void;
}

export function IconButton({ icon: Icon, label, onClick }: IconButtonProps): ReactNode {
  return (
    <button
      type="button"
      className="icon-button"
      aria-label={label}
      title={label}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}

/** Copies text as it is, and anything else as JSON. Browsers allow it on HTTPS and loopback only. */
export function CopyButton({ value, label }: { value: unknown; label: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  if (!navigator.clipboard) return null;
  const copy = async (): Promise<void> => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(setCopied, 1500, false);
  };
  return <IconButton icon={copied ? Check : Copy} label={label} onClick={copy} />;
}

export function MoreButton(props: { onClick(): void; children: ReactNode }): ReactNode {
  return <button type="button" className="text-button" {...props} />;
}

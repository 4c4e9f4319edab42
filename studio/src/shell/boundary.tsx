import { TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Empty } from "../ui/notices";

interface Props {
  /** The error is forgotten when this changes. */
  place: string;
  children: ReactNode;
}

/** Keeps a view that fails to draw from blanking the whole page. */
export class Boundary extends Component<Props, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  componentDidUpdate({ place }: Props): void {
    if (this.state.error && place !== this.props.place) this.setState({ error: undefined });
  }

  render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={TriangleAlert} title="This view could not be shown">
        <p>{this.state.error.message}</p>
        <button type="button" className="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    );
  }
}

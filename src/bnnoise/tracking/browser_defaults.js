// MLflow applies a saved view only once. After a reload, or Back from a run, it shows what the
// browser's storage holds, and there it also looks up a run page's layout. This fills in both.
function setBrowserDefaults(view) {
  const [path, query] = location.hash.split("?");
  const layoutKey = "mlflow.workflowType_v1";
  const isAskedFor = new URLSearchParams(query).get("workflowType") === "machine_learning";
  if (isAskedFor || localStorage.getItem(layoutKey) === null) {
    localStorage.setItem(layoutKey, JSON.stringify("machine_learning"));
  }
  // The panel of MLflow's assistant would open by itself, and cover the view's columns.
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
  const experiment = path.match(/^#\/experiments\/(\d+)\/runs$/)?.[1];
  const viewKey = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  // Columns and charts that the browser already remembers are the user's own.
  const isNew = localStorage.getItem(viewKey) === null;
  if (experiment && isNew && query?.includes("viewStateShareKey=")) {
    localStorage.setItem(viewKey, JSON.stringify(view));
  }
}

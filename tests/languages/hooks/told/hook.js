// Answers as its parent's spec tells it to, so that one build serves every story.

const objectsOf = (groups) => Object.values(groups).flatMap((group) => Object.values(group));

exports.customize = ({ request }) => ({ body: { relatedResources: request.body.parent.spec.related } });

exports.sync = ({ request }) => {
  const { parent, children, related } = request.body;
  const shown = objectsOf(children);
  const status = {
    children: shown.map((child) => child.metadata.name),
    related: Object.values(related).flatMap(Object.keys),
    calls: parent.spec.countsCalls && (parent.status?.calls ?? 0) + 1,
  };
  const wanted = parent.spec.returnsWhatItIsShown && shown.length > 0 ? shown : parent.spec.children;
  return { body: { children: wanted, status, ...parent.spec.alsoReturns } };
};

exports.finalize = ({ request }) => ({ body: { finalized: objectsOf(request.body.children).length === 0 } });

// Reads the shop's service with @odata/client, and prints a line for each answer.
const { OData } = require("@odata/client");

async function main(root) {
  const client = OData.New4({ serviceEndpoint: root, processCsrfToken: false });
  const orders = client.getEntitySet("orders");
  console.log((await orders.retrieve(2)).buyer);
  console.log(await orders.count(client.newFilter().property("total").gt(6)));
  const options = client.newParam().filter(client.newFilter().property("zone").eq("n")).select(["total"]).expand("lines").top(5);
  console.log(JSON.stringify(await orders.query(options)));
  console.log(await orders.retrieve(9).catch((error) => error.message));
}

main(process.argv[2]);
